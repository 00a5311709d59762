"""Rows as text, Markdown and a page."""

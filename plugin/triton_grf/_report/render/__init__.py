"""Renders rows as terminal text, Markdown and HTML."""

"""Grouped convolution: `ops` is the front, `instances` the factory, `tiles` the tuning."""

"""All that knows the internals of torch or Triton. No other package imports either."""

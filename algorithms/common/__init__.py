"""What the algorithms share: parameters, layers in, sinks out, and styles."""

"""Models behind one small protocol, and the lazy registry that names them."""

"""Any PyTorch Geometric convolution as a layer on one static graph. Only `catalogue` is free of torch."""

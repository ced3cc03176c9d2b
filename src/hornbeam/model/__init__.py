"""What a fit produces: trees, their conditions, and the file that holds them."""

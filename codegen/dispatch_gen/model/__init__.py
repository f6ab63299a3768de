"""What the generator knows of operators once it has checked them."""

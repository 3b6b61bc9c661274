"""What a clustering says about itself."""

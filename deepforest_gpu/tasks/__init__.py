"""What differs between classification and regression, above the trees."""

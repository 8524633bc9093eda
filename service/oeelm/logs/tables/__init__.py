"""What all tables share: `cells` become numbers, and `rows` become signals."""

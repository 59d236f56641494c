"""What the formats share whose clips lie in tar, zip, Parquet or Arrow files."""

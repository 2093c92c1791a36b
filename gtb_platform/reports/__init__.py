"""Results as self-contained HTML pages. This layer takes plain arrays and frames, and reads no store."""

"""Files, cameras and streams as frames with true timestamps."""

"""What a trace shows: its timeline, its tables and charts, and where the time goes."""

"""The steps that jobs share, each of which needs both files and mathematics."""

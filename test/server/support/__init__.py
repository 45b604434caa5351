"""What the server tests share. No test is in here."""

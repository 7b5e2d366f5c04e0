"""What is done to the data before they are decomposed, and what is noticed on the way."""

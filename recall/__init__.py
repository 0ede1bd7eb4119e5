"""What the two recall services share: everything but how a list is found."""

"""A made-up marketplace and a day of its visitors."""

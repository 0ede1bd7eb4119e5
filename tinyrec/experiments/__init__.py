"""What an A/B test has shown: from each person's figures to a verdict."""

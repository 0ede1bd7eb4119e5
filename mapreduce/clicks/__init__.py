"""The click job: logs in, each item's neighbours and each user's top clicks out."""

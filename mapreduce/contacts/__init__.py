"""The contact job: from tweets to each user's contacts, ready to be scored."""

"""Pure rules about lists: how long they are and how they are ordered."""

"""What a shop has overruled: its rules, and the slots that name places on its site."""

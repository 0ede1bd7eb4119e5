"""The HTTP front: asks both recall services and mixes their lists."""

"""What goes live: the gate, promotion and rollback, publishing, and erasing users."""

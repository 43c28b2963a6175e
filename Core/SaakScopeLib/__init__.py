"""What the SaakScope modules share inside Slicer. Importing it needs only bundled packages."""

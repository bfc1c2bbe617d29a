"""From what a source holds to what counts as imagery, the same for every tool and front end."""

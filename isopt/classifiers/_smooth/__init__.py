"""Row values and a local search for learners whose scores move smoothly with their rows."""

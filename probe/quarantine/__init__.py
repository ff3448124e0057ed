"""Close nodes to users' new jobs, and open them again. This is a step after the verdict."""

"""What lives longer than a call, and what runs one: plans and schedules, their cache, threads and vector targets."""

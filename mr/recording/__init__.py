"""Recording a program's RMM allocations."""

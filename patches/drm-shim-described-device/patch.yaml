why: Each simulated GPU takes its identity, memory and kernel from the plan, and can lose its context.
source: simulator

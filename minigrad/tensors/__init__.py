"""The tensor, and making, drawing and printing one."""

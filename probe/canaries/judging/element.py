def for_routing(commands: dict[str, str]) -> dict[str, str]:
    return commands

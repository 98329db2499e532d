name: Standard
description: A coding agent for everyday work in a repository.
order: 1

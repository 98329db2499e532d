name: Cordis
description: The standard agent, which can also write, run and roll back plugins of its own.
order: 4
extends: standard

name: Writer
description: Writes release notes.
order: 9
model: openai-compatible/scripted
extends: base

name: Minimal
description: A shell, file tools and a short prompt. A starting point for your own presets.
order: 2

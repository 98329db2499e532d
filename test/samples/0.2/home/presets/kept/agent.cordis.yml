- id: words-counter
  name: saved-plugin
  config:
    name: Counter
    purpose: Counts words.
    idPrefix: words
    host: plugins/words-counter.1.host.js

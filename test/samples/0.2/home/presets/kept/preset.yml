extends: cordis

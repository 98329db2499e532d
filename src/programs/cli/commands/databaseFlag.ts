import { type Flag, textFlag } from "../parsing/command.js"

export const database: Flag<string | undefined> = textFlag(
  "database",
  "URL",
  "Use this PostgreSQL database, which several machines can share. Default: $BRIDLE_DATABASE_URL."
)

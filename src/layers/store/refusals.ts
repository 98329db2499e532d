import { StoreError } from "../../services/SessionStore.js"

const faults = {
  "not-found": "does not exist",
  exists: "already exists",
  locked: "is in use. Close it where it is open first",
  fenced: "has a newer writer"
} as const

/** The refusals that every store words alike. */
export const refuse = (reason: keyof typeof faults, sessionId: string): StoreError =>
  new StoreError({ reason, sessionId, message: `Session ${sessionId} ${faults[reason]}.` })

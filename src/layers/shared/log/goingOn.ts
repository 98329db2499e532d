const goOn =
  "Go on with the task above from where it stopped. Do not repeat what is done. A tool call whose outcome is " +
  "unknown may or may not have happened, so check before you make it again."

/** What the model is told when a server takes up unfinished work in a new turn. */
export const goOnNotes = {
  interrupted: `This session was interrupted, and has been resumed. ${goOn}`,
  stopped: `The last turn was interrupted by a fault or a limit. ${goOn}`,
  expired: `A request above expired unanswered. Someone has now asked for another try, so make it again if it is still needed. ${goOn}`
} as const

// What the scripted model is asked, and what it must end up saying.
export const promptFor = ({ session = 0, steps = 0, deltas = 5 }) =>
  `task session=${session} steps=${steps} deltas=${deltas}`

export const execute = async ({ n }) => `result=${n};`

export const wordsOf = (session, deltas) => Array.from({ length: deltas }, (_, index) => `s${session}w${index} `)

export const shellPrompt = "Use the shell once."
export const shellAnswer = "The shell said 42."

/** Added to a prompt, it makes each step a `read` of the next numbered file. */
export const readingPrompt = "Read each file."

// The agent that every adapter builds.
export const persona = "You are a careful assistant."
export const toolNames = Array.from({ length: 20 }, (_, index) => `tool_${index}`)
export const description = "Works on a number."
export const parameters = { type: "object", properties: { n: { type: "number" } }, required: ["n"] }
export const maxSteps = 10_000

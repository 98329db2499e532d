// Bridle for programs that use promises, or Effect 4. No type here names an Effect type.
export { createHost } from "./programs/promises/createHost.js"
export * from "./programs/promises/data.js"
export * as Model from "./programs/promises/Model.js"
export { tool } from "./programs/promises/tool.js"
export type * from "./programs/promises/types.js"

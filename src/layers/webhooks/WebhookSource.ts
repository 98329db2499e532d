export type { Secret, Source, SourceOptions } from "./sources/endpoint.js"
export { github } from "./sources/github.js"
export { standard } from "./sources/standard.js"

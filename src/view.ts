// What a front end draws from. Nothing here needs Node, so a browser's bundle can import it.
export type * from "./layers/shared/view/items.js"
export { SessionView } from "./layers/shared/view/SessionView.js"
export type { ViewState } from "./layers/shared/view/state.js"
export type { CallDisplay, ToolKind } from "./services/CallDisplay.js"
export type { ProgressEvent, WatchedEvent } from "./services/Progress.js"

import type * as Acp from "@agentclientprotocol/sdk"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

/** The editor asked for something that cannot be done. Any other failure reaches it as an internal error. */
export class Refusal extends Data.TaggedError("Refusal")<{
  readonly reason: "invalid" | "not-found"
  readonly message: string
}> {}

/** The editor answered with an error, or has gone. */
export class EditorError extends Data.TaggedError("EditorError")<{ readonly message: string }> {}

/** The other end of the connection. Interrupting a request withdraws it. */
export interface Editor {
  /** What it said of itself in `initialize`. */
  readonly capabilities: Acp.ClientCapabilities
  /** Updates arrive in order. One for an editor that has gone is dropped. */
  readonly update: (sessionId: string, update: Acp.SessionUpdate) => Effect.Effect<void>
  readonly requestPermission: (
    request: Acp.RequestPermissionRequest
  ) => Effect.Effect<Acp.RequestPermissionResponse, EditorError>
  readonly elicit: (request: Acp.CreateElicitationRequest) => Effect.Effect<Acp.CreateElicitationResponse, EditorError>
}

type Method<Request, Response> = (request: Request) => Effect.Effect<Response, unknown>

/** What an editor can ask of Bridle. */
export interface Agent {
  readonly newSession: Method<Acp.NewSessionRequest, Acp.NewSessionResponse>
  readonly load: Method<Acp.LoadSessionRequest, Acp.LoadSessionResponse>
  readonly resume: Method<Acp.ResumeSessionRequest, Acp.ResumeSessionResponse>
  readonly list: Method<Acp.ListSessionsRequest, Acp.ListSessionsResponse>
  readonly close: Method<Acp.CloseSessionRequest, Acp.CloseSessionResponse>
  readonly prompt: Method<Acp.PromptRequest, Acp.PromptResponse>
  readonly cancel: Method<Acp.CancelNotification, void>
  readonly setOption: Method<Acp.SetSessionConfigOptionRequest, Acp.SetSessionConfigOptionResponse>
  readonly setMode: Method<Acp.SetSessionModeRequest, Acp.SetSessionModeResponse>
  /** Called once the editor has the answer that names the session, and so can take updates for it. */
  readonly announce: (sessionId: string) => Effect.Effect<void>
}

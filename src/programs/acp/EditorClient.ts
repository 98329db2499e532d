import type * as Acp from "@agentclientprotocol/sdk"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"

/** The editor asked for something that cannot be done. Any other failure reaches it as an internal error. */
export class RequestRefused extends Data.TaggedError("RequestRefused")<{
  readonly reason: "invalid" | "not-found"
  readonly message: string
}> {}

/** The editor answered with an error, or has gone. */
export class EditorError extends Data.TaggedError("EditorError")<{ readonly message: string }> {}

/** The other end of the connection. Interrupting a request withdraws it. */
export interface EditorClient {
  /** What it said of itself in `initialize`. */
  readonly capabilities: Acp.ClientCapabilities
  /** Updates arrive in order. One for an editor that has gone is dropped. */
  readonly update: (sessionId: string, update: Acp.SessionUpdate) => Effect.Effect<void>
  readonly requestPermission: (
    request: Acp.RequestPermissionRequest
  ) => Effect.Effect<Acp.RequestPermissionResponse, EditorError>
  readonly elicit: (request: Acp.CreateElicitationRequest) => Effect.Effect<Acp.CreateElicitationResponse, EditorError>
}

type AgentMethod<Request, Response> = (request: Request) => Effect.Effect<Response, unknown>

/** What an editor can ask of Bridle. */
export interface AcpAgent {
  readonly newSession: AgentMethod<Acp.NewSessionRequest, Acp.NewSessionResponse>
  readonly load: AgentMethod<Acp.LoadSessionRequest, Acp.LoadSessionResponse>
  readonly resume: AgentMethod<Acp.ResumeSessionRequest, Acp.ResumeSessionResponse>
  readonly list: AgentMethod<Acp.ListSessionsRequest, Acp.ListSessionsResponse>
  readonly close: AgentMethod<Acp.CloseSessionRequest, Acp.CloseSessionResponse>
  readonly prompt: AgentMethod<Acp.PromptRequest, Acp.PromptResponse>
  readonly cancel: AgentMethod<Acp.CancelNotification, void>
  readonly setOption: AgentMethod<Acp.SetSessionConfigOptionRequest, Acp.SetSessionConfigOptionResponse>
  readonly setMode: AgentMethod<Acp.SetSessionModeRequest, Acp.SetSessionModeResponse>
  /** Called once the editor has the answer that names the session, and so can take updates for it. */
  readonly announce: (sessionId: string) => Effect.Effect<void>
}

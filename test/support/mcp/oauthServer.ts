import { createHash } from "node:crypto"
import { mcpHttpServer } from "./httpServer.js"

/** An MCP server that is its own authorization server. It checks PKCE, and each refresh token is good once. */
export const oauthServer = async () => {
  const state = {
    issued: 0,
    access: "",
    refresh: "",
    challenge: "",
    refreshes: 0,
    tokenStatus: 200,
    denies: false,
    listsPkce: true,
    iss: "",
    issuer: ""
  }
  const server = await mcpHttpServer(({ request, response, raw, message, json }) => {
    const { origin } = server
    const { pathname, searchParams: query } = new URL(request.url ?? "", origin)
    if (pathname === "/.well-known/oauth-protected-resource/mcp") {
      return json(200, { resource: server.url, authorization_servers: [state.issuer || origin] })
    }
    if (pathname === "/.well-known/oauth-authorization-server") {
      return json(200, {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ["code"],
        ...(state.listsPkce && { code_challenge_methods_supported: ["S256"] })
      })
    }
    if (pathname === "/register") return json(201, { ...message, client_id: "client-1" })
    if (pathname === "/authorize") {
      state.challenge = query.get("code_challenge") ?? ""
      const outcome = state.denies ? "error=access_denied" : `code=code-1${state.iss && `&iss=${state.iss}`}`
      response.writeHead(302, { location: `${query.get("redirect_uri")}?${outcome}&state=${query.get("state")}` }).end()
      return true
    }
    if (pathname === "/token") {
      const form = new URLSearchParams(raw)
      if (state.tokenStatus !== 200) return json(state.tokenStatus, `Cannot take ${form.get("refresh_token")} now`)
      if (form.get("grant_type") === "client_credentials") {
        const given = atob(request.headers.authorization?.replace("Basic ", "") ?? "")
        if (given !== "robot:secret-of-robot") return json(401, { error: "invalid_client", error_description: given })
        state.access = `secret-access-${++state.issued}`
        return json(200, { access_token: state.access, token_type: "Bearer" })
      }
      const refreshing = form.get("grant_type") === "refresh_token"
      const proof = createHash("sha256")
        .update(form.get("code_verifier") ?? "")
        .digest("base64url")
      if (refreshing ? form.get("refresh_token") !== state.refresh : proof !== state.challenge) {
        return json(400, { error: "invalid_grant" })
      }
      if (refreshing) state.refreshes++
      Object.assign(state, { access: `secret-access-${++state.issued}`, refresh: `secret-refresh-${state.issued}` })
      return json(200, { access_token: state.access, refresh_token: state.refresh, token_type: "Bearer" })
    }
    if (request.headers.authorization !== `Bearer ${state.access}`)
      return json(401, {}, { "www-authenticate": "Bearer" })
    return message.params?.arguments?.quote ? json(422, `Bad call by ${request.headers.authorization}`) : false
  })
  return { ...server, oauth: state }
}

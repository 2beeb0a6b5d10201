// A real OAuth server, oidc-provider, with registration, PKCE and refresh tokens that work only once.
// Whoever the cookie `who` names signs in and consents at once. It prints its URL.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

console.info = console.warn = () => {};
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(url, {
  clients: [
    { client_id: "resource", client_secret: "resource-secret", redirect_uris: [], response_types: [], grant_types: [] },
    {
      client_id: "by-hand",
      client_secret: "hush-client-secret",
      // A native client may use any port of loopback.
      application_type: "native",
      redirect_uris: ["http://127.0.0.1/v1/oauth/callback"],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  scopes: ["offline_access", "orders"],
  pkce: { required: () => true },
  rotateRefreshToken: true,
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "orders", accessTokenFormat: "opaque" }) },
  },
});

const issued = { access: [], refresh: [] };
provider.on("access_token.saved", (token) => issued.access.push(token));
provider.on("refresh_token.saved", (token) => issued.refresh.push(token));
const counts = {};
provider.on("registration_create.success", () => (counts.registration = (counts.registration ?? 0) + 1));
provider.on("grant.success", ({ oidc: { params } }) => (counts[params.grant_type] = (counts[params.grant_type] ?? 0) + 1));

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = /who=(\w+)/.exec(request.headers.cookie)?.[1];
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, "orders");
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serveProvider = provider.callback();
server.on("request", async (request, response) => {
  const [, route, rest] = request.url.split("/");
  if (route === "interaction") return interact(request, response);
  if (route === "void") {
    await Promise.all(issued[rest].map((token) => token.destroy()));
    return response.end();
  }
  if (route === "seen") return response.end(JSON.stringify({ counts, tokens: Object.values(issued).flat().map((it) => it.jti) }));
  if (route === "orders") {
    const token = await provider.AccessToken.find(request.headers.authorization?.replace("Bearer ", ""));
    return response.writeHead(token ? 200 : 401, { "content-type": "text/plain" }).end(token?.accountId);
  }
  return serveProvider(request, response);
});
console.log(url);

// Runs oidc-provider on loopback as a company's identity provider, with its own sign-in pages, and prints its address.
// Any password opens an account. The tests in ../signin also have it issue tokens directly, at /issue.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const accounts = {
  "u-ada": { name: "Ada <b>Approver</b>", email: "ada@example.com", groups: ["staff", "finance"] },
  "u-otto": { name: "Otto Operator", groups: ["oncall"] },
  "u-sam": { name: "Sam Staff", groups: ["staff"] },
  "u-sue": { name: "Sue Staff", groups: ["staff"] },
  "u-guest": { name: "A Guest" },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const resourceServer = (audience) => ({ audience, scope: "groups", accessTokenFormat: "jwt" });
const newKey = () => ({
  ...generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
  kid: randomUUID(),
});

function start(key) {
  const provider = new Provider(issuer, {
    jwks: { keys: [key] },
    cookies: { keys: ["test"] },
    clients: [{ client_id: "app", client_secret: "of-the-app", redirect_uris: [issuer] }],
    claims: { profile: ["name"], email: ["email"], groups: ["groups"] },
    ttl: { AccessToken: 600, IdToken: 600, Grant: 600, Session: 600, Interaction: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
    extraTokenClaims: (_, token) => token.claimed ?? accounts[token.accountId],
    features: {
      registration: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_, audience) => resourceServer(audience) },
    },
  });
  return { provider, serve: provider.callback() };
}

let running = start(newKey());
let keyReads = 0;

// With `claims`, which is JSON, a token has those in place of its account's.
async function issue({ kind, sub, aud, seconds, claims }) {
  const claimed = claims && JSON.parse(claims);
  const { provider } = running;
  const client = await provider.Client.find("app");
  if (kind === "id") {
    const token = new provider.IdToken({}, { client });
    for (const [name, value] of Object.entries({ sub, nonce: "n", ...accounts[sub] })) token.set(name, value);
    return token.issue({ use: "idtoken" });
  }
  const token = new provider.AccessToken({ accountId: sub, client, scope: "groups", expiresIn: Number(seconds) });
  token.resourceServer = new provider.ResourceServer(aud, resourceServer(aud));
  token.claimed = claimed;
  return token.save();
}

server.on("request", async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  if (pathname === "/issue") {
    response.end(await issue(Object.fromEntries(searchParams)));
  } else if (pathname === "/change-key") {
    running = start(newKey());
    response.end();
  } else if (pathname === "/key-reads") {
    response.end(String(keyReads));
  } else {
    keyReads += pathname === "/jwks";
    running.serve(request, response);
  }
});
console.log(issuer);

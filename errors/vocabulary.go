package errors

// The words by which upstreams say who can fix a failure. None belongs to one vendor. The most
// common phrases are also listed in a few other languages; beyond those, the status decides.

// decoys sound like credentials or limits, and are about the request.
var decoys = phrasesOf(`page token, next token, pagination token, paging token, continuation token, cursor token,
	sync token, delta token, resume token, device token, registration token, push token, card token, payment token,
	source token, reset token, verification token, confirmation token, invite token, invitation token, link token,
	public token, client token, request token, lock token, task token, sequence token, reply token, idempotency token,
	unexpected token, unrecognized token, token at, token address, token amount, token id, token balance,
	token count, token limit, max tokens, such token, checkout session, upload session, payment session, token has the,
	token have the, token have, token does not have, token is missing the, json parse, syntax error unexpected,
	payment method, shipping method, delivery method, destination account, recipient account, bank account,
	target account, customer account, beneficiary account, credit card, credit note, credit memo, billing address,
	time limit, size limit, length limit, character limit, payer account, buyer account, sender account,
	receiver account, source account, connected account, debit account, ledger account, parent account, pool size,
	queue size, stack size, scroll token, cancellation token, csrf token, captcha token, recaptcha token, upload token,
	change token, skip token, unknown token, illegal token, browser session, not in progress, no longer in progress, max retries,
	maximum retries, free busy`)

const (
	credentialNouns = `api key, apikey, api keys, access key, secret key, subscription key, app key, application key,
		license key, auth key, consumer key, api secret, client secret, app secret, token, jwt, credential*, session,
		authorization header, auth header, authentication, auth, oauth, client id, appid, *密钥*, *令牌*, *トークン*, *apiキー*,
		ключ*, токен*, schlüssel, jeton, clé, clave, chave, credenciales, credenciais, anmeldedaten, zugangsdaten,
		identifiants`
	// These words are common, so they count only right beside the noun.
	credentialLacks = `missing, wrong, bad, required, not provided, not found, does not exist, unknown, unrecognized,
		not recognized, disabled, inactive, not active, deactivated, deleted, suspended, blocked, rejected, malformed,
		failed, failure, no valid, must provide, must be provided, not supplied, not set, empty, null`
	credentialFaults = `invalid, not valid, no longer valid, expired, revoked, incorrect, invalidated, leaked, compromised,
		*无效*, *过期*, *失效*, *無効*, *期限切れ*,
		неверн*, недействител*, истек*, ungültig*, abgelaufen, invalide*, expiré*, inválid*, expirad*, caducad*`
	// ownAccount can only be the caller's. A bare "account" may be what the call is about.
	ownAccount = `your account, your organization, your organisation, your org, your team, your workspace, your project,
		your access, your app, your application, your subscription, your company, your business, merchant account, developer account,
		billing account, this shop, this store, this site`
	limitNouns = `limit*, quota*, cap, allowance, usage, budget, credits, requests, calls, límite, limite, cuota, cota,
		kontingent, лимит*`
	overVerbs = `exceed*, reached, hit, over, exhausted, used up, depleted, run out, ran out, out of, spent, surpassed,
		insufficient, not enough, no more, excedid*, alcanzad*, atingid*, dépassé*, atteint*, überschritten, erreicht,
		превышен*`
)

var (
	saysDeclined = either{
		near(`card, instrument, charge, payment, transaction, tarjeta, cartão, karte, carte`, 4, `decline*, refused,
			rechazad*, recusad*, abgelehnt, refusé*`),
		near("card", 3, "expired, insufficient, stolen, lost, error"),
		phrasesOf("decline, declined, do not honor, do not honour, cvv failure, incorrect cvc"),
	}
	// saysPayer is enough in a 402.
	saysPayer = phrasesOf("card, cardholder, customer, payer, buyer, issuer, bank, cvc, cvv, payment intent")

	saysTooLarge = either{
		phrasesOf(`too large, too big, too complex, too deep, must be reduced, larger than max*, context length,
			context window, maximum context, max cost, too many tokens in, too many results, too many rows,
			too many items, too many records, too many buckets, too many clauses, too much data,
			reduce the amount of data, zu groß, trop volumineu*, demasiado grande, *过大*`),
		near("prompt, input, request, query, uri, url, payload, body", 2, "too long"),
		near("memory", 2, "requires more, limit exceeded, limit for query"),
		near("date range, time range, block range, period", 4, "exceed*, too long, too wide"),
		near("size, complexity, depth, query cost, payload", 6, "exceed*, greater than, above the max*"),
		near("returned more than, returns more than", 2, "results, rows, records"),
	}

	saysQueryOverLimit = phrasesOf("query exceed*, result exceed*, results exceed*, response exceed*")
	saysNotOfOneQuery  = either{saysTimeout, saysThrottled, shortWindow, longWindow, phrasesOf("quota")}

	saysRetired = either{
		near(`api, endpoint, method, api version, this version, requested version, service`, 4, `removed, retired,
			sunset*, discontinued, decommissioned, no longer supported, no longer available, no longer active,
			deprecated, end of life, shut down, turned down, no longer exists, no longer functioning, obsolete`),
		phrasesOf("unimplemented"),
	}
	saysOptionRetired = near("parameter, field, argument, property, option, model", 4, "removed, deprecated, no longer, retired")

	saysBlocked = either{
		near(`project, team, app, application, integration, api, plan, ip, ip address`, 1, `paused, suspend*, disabled,
			blocked, inactive, not active, deactivated, banned, not enabled`),
		near(`project, team, app, application, integration, ip, ip address`, 4, `suspended, banned, been blocked,
			been disabled, been deactivated`),

		near(`account, organization, organisation, org, subscription, tenant, workspace, api access, license, trial, billing,
			konto, compte, cuenta, conta, аккаунт*, *账号*, *账户*`, 4,
			`suspend*, disabled, blocked, inactive, not active, deactivated, terminated, banned, frozen, not enabled,
				on hold, on probation, delinquent, gesperrt, suspendu, bloquead*, bloqué, заблокирован*, *封禁*, *冻结*, *停用*`),
		near("subscription, trial, license, plan, your account", 4, "expired, lapsed"),
		near("trial, your subscription, your plan", 4, "ended, is over, cancelled, canceled"),
		near("account", 3, "paused, under review, pending verification, pending approval, pending activation"),
		near("access, service, sending", 3, "suspended, terminated, been revoked, been paused"),
		near(`ip, ip address, country, region, location, territory`, 5, `not allowed, not whitelisted, not allowlisted,
			not authorized, unauthorized, allowlist, whitelist, allow list, access list, not permitted`),
		phrasesOf("invalid request ip, invalid source ip, invalid client ip, unrecognised ip, unrecognized ip"),
		near("user location, your location, your country, your region, your ip", 4, "not supported, not available, unavailable, restricted, blocked"),
		near("developer, consumer, client, merchant, site, shop, store, instance", 2, "suspended, inactive, deactivated, frozen, banned"),
		phrasesOf(`you are not subscribed, not subscribed to this api, subscription required, subscription needed, you have been blocked, you are blocked,
			you have been banned, service disabled, access not configured, unsupported country, script and cookies,
			checking your browser, request blocked, url was rejected, verify you are human, captcha`),
	}

	// saysBarred holds even where the status or a field points at the request.
	saysBarred = near(ownAccount, 4, `suspend*, disabled, blocked, restricted, locked, closed, deactivated, inactive, frozen,
		terminated, banned, flagged, unavailable, cannot currently, not activated, not active, not approved, not verified,
		unverified, must be verified, must be activated, pending approval, under review, not eligible`)
	// saysNotInPlan is a feature that the operator has not bought.
	saysNotInPlan = either{
		near("license, licence, licenses, subscription", 4, "not have, no valid, no active, requires, required, needs, missing"),
		near("paid, premium, enterprise, pro", 2, "only, required, requires"),
		near("plan, plans, tier, edition", 5, `not available, only available, not included, not include, not support*, not allow*,
			requires, upgrade, restricted`),
		phrasesOf(`upgrade your account, upgrade your subscription, paid feature, premium feature, premium endpoint, not licensed,
			unlicensed, enable billing, billing enabled, billing to be enabled, billing not enabled`),
	}

	saysCredentials = either{
		saysBadAPIKey,
		near("username or password, username and or password, username and password, login or password", 2, "invalid, incorrect, wrong"),
		near("client certificate, ssl certificate, tls certificate", 2, "required, missing, invalid, expired, revoked"),
		near(credentialNouns, 5, credentialFaults),
		near(credentialNouns, 2, credentialLacks),
		near("signature", 4, "does not match, mismatch, invalid, expired, not valid"),
		phrasesOf(`unauthenticated, not authenticated, not authed, not logged in, login required, login failed,
			invalid login, could not authenticate, unable to authenticate, failed to authenticate, authentication error,
			auth error, invalid client, invalid grant, unrecognized client, no api key, no token, no credentials,
			valid api key, valid access token, auth failure, authorization failure, invalid authentication, invalid authorization header,
			unregistered caller*, use api key, provide an api key, anonymous caller*, anonymous access, consent required, interaction required, unauthorized client,
			reauthenticat*, re authenticat*, reauthoriz*, log in again, login again, sign in again, must be logged in,
			must be authenticated, requires authentication, password has expired, password expired, *认证失败*, *鉴权失败*, *未登录*`),
	}
	// saysBadAPIKey leaves no doubt as to whose key it is.
	saysBadAPIKey = near(`api key, apikey, api token, access token, auth token, bearer token, subscription key, subscription token`, 3,
		"invalid, not valid, expired, revoked, disabled, deactivated, inactive, suspended, blocked, been deleted")
	namesCredentials = phrasesOf(credentialNouns + ", key, keys, authenticat*, login, logged in")
	saysSessionOver  = near("session", 2, "timed out")
	// These two are enough only where nothing else explains a refusal.
	saysBadKey       = near("key", 2, "invalid, not valid, expired, revoked, disabled")
	saysUnauthorized = phrasesOf("unauthorized, unauthorised")

	saysThrottled = either{
		phrasesOf(`rate limit*, ratelimit*, throttl*, too many requests, too many calls, too many api, too many attempts,
			too many concurrent, too many simultaneous, too many parallel, too many pending, too many running,
			too many queued, too many in flight, queue is full, queue full, too often, cooldown, cool down, back off,
			 too many connections, slow down, too fast, too quickly,
			too frequent*, request rate, flood*, spike arrest, over query limit, demasiadas solicitudes,
			demasiadas peticiones, trop de requêtes, zu viele anfragen, muitas requisições, muitas solicitações,
			troppe richieste, слишком много запросов, *频繁*, *频率*, *限流*, *リクエストが多すぎ*`),
		near("rate, throughput, concurren*, qps, frequency, request limit, requests limit, call limit, calls limit", 3, overVerbs),
	}
	saysRateIsLarge = near("rate", 2, "too large")
	saysFull        = near("storage, space, disk", 2, "insufficient, out of, full, exceeded, reached, no more, not enough, left on device")
	// saysCapped is a limit in other words.
	saysCapped    = either{near("max, maximum", 8, "reached, exceed*"), near("only, at most, no more than", 8, "allowed, permitted"), near("limited to", 4, "per"), phrasesOf("too many")}
	saysOverLimit = near(limitNouns, 8, overVerbs)
	saysQuota     = near("quota*, allowance, usage limit*, plan limit*, *配额*, *额度*", 8, overVerbs+", violation, *不足*, *用完*, *超*")
	saysUnpaid    = either{
		near("credit, credits", 4, overVerbs+", enough, too low, no"),
		near("account, plan, you, subscription", 3, "run out of, ran out of, used up, used all"),
		near("balance", 3, "too low, exhausted, depleted, negative, top up, recharge"),
		saysTopUp,
		near("billing, spend*, budget, hard", 2, "limit, cap, exceeded"),
		phrasesOf("insufficient quota, payment required, past due, overdue, unpaid, arrear*, *余额不足*, *欠费*"),
	}
	saysOutOfCredit = phrasesOf("out of credit*, insufficient credits, not enough credits, no credits")
	saysTopUp       = phrasesOf("top up, recharge, add credit*, add more credit*, buy more, purchase more, prepaid balance")
	// saysNoFunds is the operator's bill on a 402 or a 429, and else one payment that cannot be made.
	saysNoFunds = near("funds, balance", 2, "insufficient, not enough")
	saysPlan    = phrasesOf("billing, your plan, current plan, upgrade, subscription, free tier, trial")

	shortWindow = either{
		phrasesOf("secondly, minutely, hourly, concurren*, simultaneous*, burst, rpm, tpm, rps, qps, qpm, tps, *每秒*, *每分钟*"),
		near("per, every, each, current, this, par, pro, por", 1, `second, seconds, sec, minute, minutes, min, hour,
			hours, hr, seconde, sekunde, segundo, minuto`),
	}
	longWindow = either{
		phrasesOf(`per day, a day, per month, a month, per week, per year, per 24 hours, 24 hour, rpd, tpd, for the day,
			for today, for the month, this month, current month, billing period, billing cycle, total requests,
			total calls, total limit, total quota, total usage, tomorrow, next month, midnight, tageslimit, par jour,
			por día, por dia, *每日*, *每天*, *今日*, *当日*, *每月*`),
		near("daily, weekly, monthly", 5, overVerbs),
		near("per, every", 1, "day, days, week, month"),
		phrasesOf("in 24 hours, every 24 hours, last 24 hours, past 24 hours, per 24h, 86400, today s"),
		near(`daily, day, weekly, monthly, month, yearly, annual, lifetime, diari*, diári*, mensual, mensal, quotidien*,
			mensuel*, суточн*, дневн*`, 4, limitNouns+", ratelimit, maximum, max"),
	}

	saysInProgress = either{
		near(`request, requests, operation, transaction, call, attempt, idempoten*, payment, update, job`, 8, `in progress,
			in flight, being processed, still processing, currently processing, already processing, outstanding,
			still running, already running`),
		near("idempoten*", 3, "in use, locked, concurrent"),
	}
	// saysEarlierTry is about a request, and not about some work that a request must wait for.
	saysEarlierTry = phrasesOf("request, requests, call, attempt, idempoten*, duplicate, same, previous, earlier, original, payment, transaction")
	genericCodes   = phrasesOf("bad request, invalid request")
	// saysUnderWay is enough in a conflict.
	saysUnderWay = phrasesOf(`in progress, in flight, being processed, is processing, still processing,
		currently processing, already processing, state processing, status processing, still running, already running,
		in bearbeitung, en cours, en curso, en proceso, em andamento, em processamento, *处理中*, *正在处理*, *処理中*`)

	saysStale = either{
		near("version, revision, etag, sequence number, seq no", 4, `conflict, mismatch, stale, outdated, does not match,
			latest, newer, older, out of date, different, expected, changed`),
		phrasesOf(`stale, has been modified, has been changed, has changed, changed since, modified since, updated since,
			 was modified, optimistic lock*, precondition failed,
			conditional check failed, condition not met`),
	}
	saysContended = either{
		near("lock, locks, lease, mutex", 3, `timeout, timed out, acquir*, obtain*, contention, wait, held, conflict, unable,
			could not, resource, busy`),
		phrasesOf(`deadlock*, contention, database is locked, currently locked, temporarily locked, locked by another,
			could not serialize, serialization failure, transaction conflict, write conflict, concurrent modification,
			concurrent update*, concurrent access, too many write operations, not ready, not yet ready,
			not yet available, not available yet, still being, currently loading, is loading, warming up, starting up,
			initializing, busy, another operation, ongoing operation, pending operation, pending event,
			pending change*, try again when, aborted due to, is in progress, already in progress, currently in progress,
			is ongoing, waiting to start, is starting, is restarting, is resuming, waking up, wait until, please wait,
			not finished, not yet finished, not yet complete*, not completed yet, not complete yet, in use by another`),
		near("still, currently, being", 0, `creat*, provision*, building, built, indexing, indexed, generat*, updat*,
			modified, deploy*, migrat*, restor*, prepar*, processing, processed, pending, loading, syncing, calculat*, comput*`),
	}
	// asksForChange comes before a "try again" that means a different call.
	asksForChange = near("and try again, and retry, then try again, then retry, before retrying, before trying again", 8,
		`remove, delete, fix, correct, change, update, check, verify, refresh, reload, fetch, use, choose, select, provide,
			enable, disable, add, resolve, merge, pull, rename, reduce, stop, unlock, enter`)
	// saysHurry is never a complaint about a value.
	saysHurry   = phrasesOf("too quickly, too fast, too frequently, too many requests, rate limit exceeded, try again later")
	saysOffline = near("endpoint, server, tunnel, backend, upstream, origin, node, web app", 3, "offline, is down, is stopped, is behind, unhealthy, unreachable, syncing")
	// saysSoon makes a conflict a passing one, whatever else it says.
	saysSoon        = phrasesOf("momentarily, temporarily, temporary, transient")
	saysForGood     = phrasesOf("archived, read only, readonly, permanently, closed, finalized")
	saysDuplicate   = phrasesOf("already exists, duplicate*, different, another name, unique")
	saysSuccess     = phrasesOf("success*, succeeded, ok, accepted, queued, created, sent, done, completed, *成功*")
	addressesCaller = phrasesOf("your, our, you have")
	saysTryAgain    = phrasesOf("try again, retry, retrying, aborted")

	// saysPassing outranks a 4xx; saysOutage does not.
	saysPassing = phrasesOf(`temporarily, temporary lock*, temporary block, temporary ban, again soon, temporary error, temporary failure, temporary problem, temporary issue,
		temporary outage, transient, try again later, retry later, try again shortly, try again soon, try again in,
		again after, again later, after some time, after a while, in a few seconds, in a few minutes, in a few moments,
		in a moment, momentarily, high demand, high load, heavy load, too busy, down for maintenance, maintenance mode,
		scheduled maintenance, currently unavailable, not currently available, currently not available, unavailable right now,
		unavailable at the moment, unavailable at this time, retryable error, safe to retry, safely retr*, not responding, not currently responding, retry after, try later, overloaded,
		over capacity, at capacity, under maintenance, service unavailable, server busy, server is busy, später erneut,
		réessayer plus tard, más tarde, mais tarde, *稍后*, *繁忙*, позже`)
	saysTimeout  = phrasesOf("timed out, timeout, time out, deadline exceeded, etimedout, *超时*")
	saysTimedOut = phrasesOf("timed out, request timeout, read timeout, gateway timeout, deadline exceeded")
	saysOutage   = either{saysBroken, phrasesOf("unavailable, maintenance, try again, busy")}
	// saysBroken is an upstream's own fault in so many words.
	saysBroken = phrasesOf(`internal error, internal server, internal failure, internal service, server error,
		backend error, system error, unknown error, unexpected error, fatal error, something went wrong, bad gateway,
		connection refused, connection reset, connection closed, connection error, econnrefused, econnreset,
		socket hang up, *系统错误*, *内部错误*`)

	// Programmers choose a code's words with care, so these count there though they would not in a sentence.
	codeSaysWait = phrasesOf("in progress, not ready, retry later, try again, too early, too soon, backoff")
	codeSaysDown = either{phrasesOf("down, unreachable, overload*, outage, maintenance"), near("service, server, provider, backend, upstream", 1, "unavailable, not available")}
	codeSaysOff  = near("api, feature, service, product, access, processing, billing, payments", 1, "not enabled, disabled, not activated")

	// statesRule is how a validator speaks when it names the field only in prose.
	statesRule = phrasesOf(`must be a, must be an, must be between, must be greater, must be less, must be positive,
		must be one of, must be at least, must be at most, should be a, should be an, should be between, invalid value,
		unknown parameter, unknown field, unknown argument, unrecognized field, out of range`)

	// namesInput is what makes a 5xx the request's fault.
	namesInput = either{
		phrasesOf(`illegal argument, argument exception, argument null, argument out of range, invalid argument,
			invalid parameter*, invalid input, invalid value, invalid literal, invalid uuid, invalid date,
			no enum constant, not a valid, soap client, soapenv client, env client, s client, soap sender, env sender,
			s sender, syntax error, number format, format exception, value error, validation error, validation exception,
			validation failed, constraint violation, integrity error, integrity violation, duplicate key,
			duplicate entry, already exists, cannot deserialize, cast error, cast to, type mismatch, value too long,
			data too long, sql syntax, unknown column, unknown identifier, unknown field, missing required,
			required parameter, record not found, entity not found, does not exist exception, division by zero`),
		statesRule,
		near("record, records, entity, document, user, customer, order, item, template, object, resource, row, id", 4,
			"not found, no such, does not exist, could not find, unknown"),
		phrasesOf(`message not readable, no rows in result, no documents in result, no result found, matching query does not exist,
			does not match format, could not convert, failed to convert, cannot be converted, conversion failed, not recognized as a valid,
			not in a correct format, could not be parsed, parse exception, invalid syntax, cannot be null, cannot be empty,
			bad request, badly formed, already allocated, already taken, already registered`),
		near("invalid, malformed, unsupported", 1, `id, format, enum, query, filter, field, expression, regex, pattern, cursor,
			time value, email, number, reference, object id`),
		near("constraint", 3, "violat*, failed, fails"),
		near("column, table, relation, field", 2, "does not exist, not found, no such"),
	}

	// namesOwnData is a server that failed to read what another one sent it.
	namesOwnData = phrasesOf("in json at, end of json input, is not valid json, json decode error, invalid character looking for")

	saysForbidden = either{
		phrasesOf(`forbidden, permission*, access denied, not permitted, not authorized, not allowed, no access,
			missing access, insufficient access, insufficient privilege*, restricted, keine berechtigung, *权限*`),
		saysScope,
	}
	saysNoRight  = phrasesOf("permission*, privilege*, security policy")
	saysScope    = near("scope, scopes", 4, "missing, insufficient, required, requires, not have, lack*")
	saysNotFound = phrasesOf(`not found, notfound, no such, does not exist, not exist, could not find, cannot find,
		unable to find, could not be found, could not resolve to, nicht gefunden, introuvable, no encontrad*,
		não encontrad*, не найден*, *不存在*, *見つかりません*`)
	saysConflict = phrasesOf(`already, duplicate*, conflict, name taken, invalid state, failed precondition, bereits,
		déjà, ya existe, *已存在*`)
	saysBadRequest = phrasesOf(`invalid, not valid, not a valid, validation, required, missing, malformed, bad request,
		bad user input, must, cannot be blank, unsupported, not supported, unknown field, unknown argument,
		unknown method, unknown parameter, unrecognized, cannot query field, syntax error, parse error, too long,
		too short, out of range, incorrect, illegal, ungültig*, invalide*, inválid*, неверн*, *参数*, *无效*`)

	// saysItRan casts doubt on a refusal: the work began, or the fault lies in its answer.
	saysItRan = either{
		near("partial, partially, partly", 0, "write, written, success*, succeeded, fail*, applied, complete*, processed, saved, imported"),
		near("may have, might have", 2, "succeeded, applied, processed, created, sent, charged, executed, committed, saved"),
		phrasesOf(` may or may not, outcome unknown,
			result unknown, status unknown, indeterminate, ambiguous result, was created but, was sent but,
			was saved but, was charged but, succeeded but, successfully but, message larger than max*, structured content`),
	}
	// saysBadOutput does so too, unless an HTTP status has put the blame on the request.
	saysBadOutput = near("response, output, reply, result", 3, "too large, too big, validation, schema, invalid, malformed, parse, serializ*")
)

#pragma once

/* Tells systemd, if that started the server. */
void readiness_announce(void);
void readiness_withdraw(void);

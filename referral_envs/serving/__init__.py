"""Routing in an application: `Router`, and the study of a table behind `referral-envs route`."""
